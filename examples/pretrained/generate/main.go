// Generate continues a text with distilgpt2, and prints it as it comes.
//
//	python export_distilgpt2.py models/distilgpt2
//	go run ./generate -model models/distilgpt2 "The best thing about Go is"
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

func main() {
	log.SetFlags(0)
	var s settings
	dir := flag.String("model", "models/distilgpt2", "the `folder` that export_distilgpt2.py wrote")
	flag.IntVar(&s.Tokens, "tokens", 50, "the most tokens to add")
	flag.IntVar(&s.Top, "top", 40, "draw each token from this many of the likeliest; 1 is greedy")
	flag.Int64Var(&s.Seed, "seed", rand.Int64(), "the same seed gives the same text")
	flag.Lookup("seed").DefValue = "random"
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal(`usage: generate [FLAGS] "PROMPT"`)
	}
	if err := run(context.Background(), os.Stdout, *dir, flag.Arg(0), s); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, stdout io.Writer, dir, prompt string, s settings) error {
	g, err := newGenerator(dir)
	if err != nil {
		return err
	}
	defer g.close()

	// A token can be any byte: part of a character, or one that a terminal would obey.
	isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	w := transform.NewWriter(stdout, runes.Remove(runes.Predicate(isControl)))
	if err := g.generate(ctx, w, prompt, s); err != nil {
		return err
	}
	_, err = io.WriteString(w, "\n")
	return errors.Join(err, w.Close())
}
