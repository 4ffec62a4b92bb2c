package main

func Example() {
	main()
	// Output:
	// 1. Slow work behind a button
	//    acme saves article 7, and the page answers at once
	//    try 1: uploading the pictures of article 7 from acme's database
	//    try 2: uploading the pictures of article 7 from acme's database
	//    article 7 is marked in acme's database: the AI service is down
	// 2. Check again later
	//    look 1: member 86 is still active
	//    look 2: member 86 is still active
	//    look 3: giving up
	// 3. Write-back loop
	//    the loop is stopped, between two rounds; 1000 page views come in
	//    the loop is started again
	//    wrote back 1000 page views in one statement
	// 4. Order timeout
	//    orders 1 and 2 are placed, and order 1 is paid
	//    text message: thank you for order 1
	//    order 2 was not paid in time, and is cancelled
}
