package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/cbridge"
)

// installer is one run of the install command.
type installer struct {
	from, version, dir string
	log                io.Writer
}

func (a *app) installCommand() *cobra.Command {
	in := &installer{log: a.stderr}
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install TensorFlow's library for this user",
		Long: `Install TensorFlow's C library where tensorbridge, and every program built on it,
looks for it. It downloads with pip, or else with micromamba, mamba or conda, and
so follows their settings for mirrors and proxies. Progress goes to stderr.

It needs no root, and is safe to repeat, to interrupt and to run twice at once.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range []string{"from", "version", "dir"} {
				if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
					return usageErrorf("--%s needs a value", name)
				}
			}
			a.parsed = true
			return in.runUntilStopped()
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&in.from, "from", "", "take it from `SOURCE`: wheel (the default where there is pip) or conda")
	flags.StringVar(&in.version, "version", "", fmt.Sprintf("the release, `X.Y.Z` (default %s from the wheel, %s from conda)",
		installSources["wheel"].version, installSources["conda"].version))
	flags.StringVar(&in.dir, "dir", "", "install at `DIR`/tensorflow, for TENSORBRIDGE_LIB to name (default ${XDG_DATA_HOME:-~/.local/share}/tensorbridge)")
	return cmd
}

func (in *installer) say(format string, args ...any) {
	_, _ = fmt.Fprintln(in.log, "==> "+printableLines(fmt.Sprintf(format, args...)))
}

// runUntilStopped lets a signal end the install only once the unfinished folder is gone.
func (in *installer) runUntilStopped() error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	caught := catchStopSignals()
	defer signal.Stop(caught)
	go func() {
		select {
		case s := <-caught:
			cancel(&exitError{code: exitSignal + int(s.(syscall.Signal))})
		case <-ctx.Done():
		}
	}()
	err := in.run(ctx)
	return cmp.Or(context.Cause(ctx), err)
}

var releaseNumber = regexp.MustCompile(`^[0-9]+\.[0-9]+\.[0-9]+$`)

// settle checks the flags and fills in their defaults.
func (in *installer) settle(ctx context.Context) (err error) {
	if in.version != "" && !releaseNumber.MatchString(in.version) {
		return usageErrorf("--version looks like %s, not %q", installSources["wheel"].version, in.version)
	}
	if in.from == "" {
		if in.from, err = availableSource(ctx); err != nil {
			return err
		}
	}
	source, known := installSources[in.from]
	if !known {
		return usageErrorf("--from is wheel or conda, not %q", in.from)
	}
	in.version = cmp.Or(in.version, source.version)
	if cbridge.Older(in.version, cbridge.MinVersion) {
		return usageErrorf("tensorbridge needs TensorFlow %s or later, not %s", cbridge.MinVersion, in.version)
	}
	if in.dir = cmp.Or(in.dir, cbridge.UserDir(os.Getenv)); in.dir == "" {
		return errors.New("there is no home folder to install in: set HOME or XDG_DATA_HOME, or pass --dir")
	}
	in.dir, err = filepath.Abs(in.dir)
	return err
}

func (in *installer) run(ctx context.Context) error {
	if err := in.settle(ctx); err != nil {
		return err
	}
	link := filepath.Join(in.dir, "tensorflow")
	if info, err := os.Lstat(link); err == nil && info.Mode()&fs.ModeSymlink == 0 {
		return fmt.Errorf("%s was not made by this command: move it away first", link)
	}
	if err := os.MkdirAll(filepath.Join(in.dir, "versions"), 0o777); err != nil {
		return err
	}
	lock, err := in.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()

	folder := filepath.Join("versions", in.from+"-"+in.version)
	if err := in.fill(ctx, filepath.Join(in.dir, folder)); err != nil {
		return err
	}
	if err := renameio.Symlink(filepath.Join(folder, "tensorflow"), link); err != nil {
		return err
	}
	in.say("TensorFlow %s is installed in %s", in.version, link)
	switch chosen := os.Getenv("TENSORBRIDGE_LIB"); {
	case chosen == link:
	case in.dir != cbridge.UserDir(os.Getenv):
		in.say("To use it, set TENSORBRIDGE_LIB to that folder")
	case chosen != "":
		in.say("To use it, unset TENSORBRIDGE_LIB, which names %s", chosen)
	}
	return nil
}

// lock keeps other installs out of the folder until the file is closed. It polls, so that a signal ends the wait.
func (in *installer) lock(ctx context.Context) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(in.dir, "versions", ".lock"), os.O_CREATE|os.O_WRONLY, 0o666)
	if err != nil {
		return nil, err
	}
	for first := true; ctx.Err() == nil; first = false {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(fmt.Errorf("lock %s: %w", file.Name(), err), file.Close())
		}
		if first {
			in.say("Waiting for another install to finish")
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil, errors.Join(ctx.Err(), file.Close())
}

// fill makes dest/tensorflow, unless it is there. A conda environment cannot be
// moved, so a version is built where it stays, and counts once it is marked complete.
func (in *installer) fill(ctx context.Context, dest string) error {
	mark := filepath.Join(dest, "complete")
	if _, err := os.Stat(mark); err == nil {
		return nil
	}
	if err := os.RemoveAll(dest); err != nil {
		return err
	}
	if err := os.Mkdir(dest, 0o777); err != nil {
		return err
	}
	if err := installSources[in.from].fetch(in, ctx, dest); err != nil {
		return errors.Join(err, os.RemoveAll(dest))
	}
	return os.WriteFile(mark, nil, 0o666)
}
