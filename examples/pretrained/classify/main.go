// Classify prints the five likeliest labels of each photo, by microsoft/resnet-50.
//
//	python export_resnet50.py models/resnet-50
//	go run ./classify -model models/resnet-50 cat.jpg rocket.png
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
)

func main() {
	log.SetFlags(0)
	dir := flag.String("model", "models/resnet-50", "the `folder` that export_resnet50.py wrote")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: classify [-model FOLDER] PHOTO...")
	}
	if err := run(context.Background(), os.Stdout, *dir, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

// run goes on past a bad photo, and reports them all at the end.
func run(ctx context.Context, w io.Writer, dir string, paths []string) error {
	c, err := newClassifier(dir)
	if err != nil {
		return err
	}
	defer c.close()

	var failures []error
	for _, path := range paths {
		guesses, err := c.classify(ctx, path)
		if err != nil {
			failures = append(failures, fmt.Errorf("%q: %w", path, err))
			continue
		}
		report := fmt.Sprintf("%q\n", path)
		for _, g := range guesses {
			report += fmt.Sprintf("  %5.1f%%  %s\n", 100*g.Probability, g.Label)
		}
		if _, err := io.WriteString(w, report); err != nil {
			return err
		}
	}
	return errors.Join(failures...)
}
