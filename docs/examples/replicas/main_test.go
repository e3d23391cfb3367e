package main

func Example() {
	main()
	// Output:
	// 100 calls succeeded with 0 of 3 servers stopped
	// 100 calls succeeded with 1 of 3 servers stopped
	// 100 calls succeeded with 2 of 3 servers stopped
}
