package main

import (
	"os"

	"kandev-workflow/kandev"
)

func main() {
	if len(os.Args) > 1 {
		if _, err := kandev.Version(); err != nil {
			panic(err)
		}
	}
}
