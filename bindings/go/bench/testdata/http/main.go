package main

import _ "net/http"

func main() {}
