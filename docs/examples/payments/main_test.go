package main

func Example() {
	main()
	// Output:
	// With a key:
	//   charge 1, for 1999 cents
	//   at the bank: 2 request(s), 1 charge(s)
	// Without one:
	//   the outcome is unknown: ask the bank before charging again
	//   at the bank: 1 request(s), 1 charge(s)
}
