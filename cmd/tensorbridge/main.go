// Command tensorbridge runs and inspects TensorFlow models and tensor files.
//
//	tensorbridge run MODEL --json FILE
//	tensorbridge score MODEL FILE
//	tensorbridge serve MODEL
//	tensorbridge inspect MODEL|FILE
//	tensorbridge install
//	tensorbridge doctor
//
// See docs/command.md, or run it with --help.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/tf"
)

// version is set by the release build.
var version string

const (
	exitFailure      = 1
	exitUsage        = 2
	exitBadInput     = 3
	exitNoTensorFlow = 4
	exitTimeout      = 124 // as timeout(1) has it
	exitSignal       = 128 // plus the signal's number, as shells have it
)

// exitError chooses the exit code. With a nil err, there is nothing more to say.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }
func (e *exitError) Unwrap() error { return e.err }

func usageErrorf(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

func badInput(err error) error {
	if _, chosen := errors.AsType[*exitError](err); chosen || err == nil {
		return err
	}
	return &exitError{exitBadInput, err}
}

const errorPrefix = "tensorbridge: "

// flagNames turns the library's advice into the command's.
var flagNames = strings.NewReplacer("tf.WithTags", "--tags", "Model.Prepare", "--fetch", "tf.WithOpLibraries (for a Graph, tf.LoadOpLibrary)", "--op-library")

// runQuietly marks the process that it starts, and may give it the descriptor of a terminal.
const childFlag, terminalFlag = "child", "child-terminal"

// app is one invocation of the command.
type app struct {
	args           []string
	stdin          io.Reader
	stdout, stderr io.Writer
	terminal       io.Writer // the user's stderr if that is a terminal, or else nil

	verbose bool
	parsed  bool // cobra accepted the command line
}

func main() {
	a := &app{args: os.Args[1:], stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	os.Exit(a.execute())
}

func (a *app) execute() int {
	cmd, err := a.root().ExecuteC()
	if err == nil {
		return 0
	}
	exit := a.classify(err)
	if exit.err != nil {
		_, _ = fmt.Fprintln(a.stderr, errorPrefix+printableLines(flagNames.Replace(err.Error())))
		if exit.code == exitUsage {
			_, _ = fmt.Fprintf(a.stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		}
	}
	return exit.code
}

func (a *app) classify(err error) *exitError {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit
	}
	code := exitFailure
	if _, refused := errors.AsType[*tf.InputError](err); refused {
		code = exitBadInput
	} else if !a.parsed {
		code = exitUsage
	}
	return &exitError{code, err}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "tensorbridge",
		Short: "Run and inspect TensorFlow models, without Python",
		Long: `Run and inspect TensorFlow models, without Python.

Results go to stdout, and stderr is silent on success.

Exit codes:
    0  success
    1  the model or TensorFlow failed, or the result could not be written
    2  the command line is wrong
    3  an input cannot be read, or does not fit the signature
    4  TensorFlow's library was not found, or cannot be used
  124  --timeout passed`,
		Example: `  tensorbridge inspect MODEL
  echo '{"inputs": {"x": [1, 2, 3]}}' | tensorbridge run MODEL --json -
  tensorbridge score MODEL table.csv --output scores.csv`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetArgs(append([]string{}, a.args...)) // given nil, cobra would read os.Args
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v
	flags := root.PersistentFlags()
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "show TensorFlow's log as it comes, even on success")
	flags.Bool(childFlag, false, "")
	flags.Int(terminalFlag, 0, "")
	flags.Lookup(childFlag).Hidden, flags.Lookup(terminalFlag).Hidden = true, true
	root.AddCommand(a.runCommand(), a.scoreCommand(), a.serveCommand(), a.optimizeCommand(), a.profileCommand(),
		a.inspectCommand(), a.installCommand(), a.doctorCommand())

	// Left as it is, cobra's command answers an unknown shell with help and success.
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return root
}

// quietly wraps work that may load TensorFlow, whose log is then held back.
func (a *app) quietly(work func(args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.parsed = true
		if descriptor, _ := cmd.Flags().GetInt(terminalFlag); descriptor != 0 {
			a.terminal = os.NewFile(uintptr(descriptor), "terminal")
		} else if isTerminal(a.stderr) {
			a.terminal = a.stderr
		}
		if a.verbose || cmd.Flags().Changed(childFlag) {
			return work(args)
		}
		return a.runQuietly()
	}
}

// completeWith has the shell offer these values for a flag, and no files.
func completeWith(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // fails only for an unknown flag
}

// oneArgument is cobra.ExactArgs(1) with a message that says what is wanted.
func oneArgument(name string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one %s, and got %d arguments", cmd.Name(), name, len(args))
		}
		return nil
	}
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
