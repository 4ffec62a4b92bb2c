// Command errand pushes, runs and manages background jobs. See "errand help".
package main

import (
	"os"

	"github.com/errand/errand/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
