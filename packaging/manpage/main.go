// Command manpage prints raftup(1), made from the command reference in the file that it is given.
package main

import (
	_ "embed"
	"log"
	"os"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"
)

//go:embed frame.md
var frame string

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: manpage docs/commands.md")
	}
	reference, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	_, commands, found := strings.Cut(string(reference), "-->\n")
	if !found {
		log.Fatalf("%s lacks the comment that ends its heading: run `make docs`", os.Args[1])
	}
	// Each command is a subsection.
	commands = strings.ReplaceAll(commands, "\n## ", "\n### ")
	if _, err := os.Stdout.Write(md2man.Render([]byte(strings.Replace(frame, "@COMMANDS@", commands, 1)))); err != nil {
		log.Fatal(err)
	}
}
