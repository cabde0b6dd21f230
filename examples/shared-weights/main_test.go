package main

func Example() {
	main()
	// Output:
	// before training: f(10) = 0.00
	// after training: f(10) = 30.00
}
