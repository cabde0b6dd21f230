// Bench times tensorbridge beside its peers and its floors. Run it with
// scripts/bench.sh; docs/performance.md describes the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"time"
)

func groups() []group {
	return []group{
		{"calls", "Calling a model", callRows(func(how style) style { return how })},
		{"deadline", "The same calls, each with a deadline", callRows(withDeadline)},
		{"prepared", "Prepared calls: CallIndexed into the caller's tensors", preparedRows()},
		{"crowd", fmt.Sprintf("Throughput: %d callers at once", callers), crowdRows()},
		{"other", "Other models, sizes and inputs", otherCallRows()},
		{"structs", "Calls with structs", structRows()},
		{"sessions", "Sessions", sessionRows()},
		{"variables", "Variables", variableRows()},
		{"loading", "Loading a model and calling it once", loadingRows()},
		{"command", "The command, from start to exit", commandRows()},
		{"codec", "Maps as variants", codecRows()},
		{"flat", "The flat form", flatRows()},
		{"queue", "Maps between two processes", queueRows()},
		{"convert", "Conversions", conversionRows()},
		{"imagefiles", "Image files to a batch of 224×224", imageFileRows()},
		{"tfgocompat", "tfgocompat, beside tfgo's own Value and NewTensor", compatRows()},
	}
}

var (
	repo     = flag.String("repo", ".", "the `folder` of the checkout")
	filter   = flag.String("run", "", "time only the rows whose group/name matches this `regexp`")
	budget   = flag.Duration("time", 1500*time.Millisecond, "how long to time each row")
	turn     = flag.Duration("turn", 20*time.Millisecond, "how long a contender runs before the next one does")
	only     = flag.String("only", "", "time only the `contender` of this name, such as tensorbridge")
	profile  = flag.String("cpuprofile", "", "write a CPU profile to this `file`; samples are tagged with their contender")
	list     = flag.Bool("list", false, "list the rows and time nothing")
	markdown = flag.Bool("markdown", false, "also print each table as Markdown, without its targets")
	write    = flag.Bool("write", false, "time only the rows of docs/performance.md, and replace its tables")
)

func main() {
	exitIfChild()
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	if *servingFlag || *soakRequests > 0 {
		return runServing()
	}
	if *batching {
		return runBatching()
	}
	pattern, err := regexp.Compile(*filter)
	if err != nil {
		return err
	}
	if *zooFlag {
		return runZoo(pattern)
	}
	chosen, err := choose(pattern)
	if err != nil {
		return err
	}
	if *list {
		for _, g := range chosen {
			for _, r := range g.rows {
				fmt.Printf("%s/%s\n", g.key, r.name)
			}
		}
		return nil
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	fmt.Print(machine(), "\n\n")
	startPools()
	defer stopPython()
	var failures error
	for _, g := range chosen {
		t, err := g.measure()
		if err != nil {
			failures = errors.Join(failures, err)
		} else if *write {
			failures = errors.Join(failures, writeDocs(*repo, t))
		}
		t.print()
	}
	return failures
}

// choose returns the rows that the flags ask for.
func choose(pattern *regexp.Regexp) ([]group, error) {
	from := groups
	if *write {
		from = manualGroups
	}
	var chosen []group
	for _, g := range from() {
		all := len(g.rows)
		g.rows = slices.DeleteFunc(g.rows, func(r row) bool { return !pattern.MatchString(g.key + "/" + r.name) })
		if len(g.rows) == 0 {
			continue
		}
		if *write && (len(g.rows) < all || *only != "") {
			return nil, fmt.Errorf("-write needs whole tables: leave out -only, and use -run as in '^%s/'", g.key)
		}
		chosen = append(chosen, g)
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no row matches %q: see -list", *filter)
	}
	return chosen, nil
}

func (g group) measure() (t table, failures error) {
	t.group = g
	for _, r := range g.rows {
		err := r.run(*repo, func(contenders []contender) {
			if *only != "" {
				r.goals = nil
				contenders = slices.DeleteFunc(contenders, func(c contender) bool { return c.name != *only })
			}
			t.results = append(t.results, result{r, measure(contenders, *budget)})
		})
		if errors.Is(err, errNoPython) && !*write {
			fmt.Fprintf(os.Stderr, "left out %s/%v\n", g.key, err)
		} else {
			failures = errors.Join(failures, err)
		}
	}
	return t, failures
}
