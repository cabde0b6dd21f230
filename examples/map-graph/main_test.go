package main

func Example() {
	main()
	// Output:
	// tea is now float32[] 1.5
	// teapot is now float32[] 20
	// tea is now float32[] 3.5
	// "tea"    float32[] 3.5
	// "teapot" float32[] 20
}
