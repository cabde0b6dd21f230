package main

func Example() {
	main()
	// Output:
	// slope 3.000
	// intercept -1.000
}
