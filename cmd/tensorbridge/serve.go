package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/serving"
)

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve [MODEL]",
		Short: "Serve models over TF Serving's REST and gRPC protocols",
		Long: `Serve MODEL, which is a SavedModel or a folder of numbered versions, with gRPC
on port 8500 and REST on 8501. It listens on loopback unless --host is given.

In place of MODEL it takes --model_base_path or --model_config_file, and the other
flags of tensorflow_model_server. REST is then off unless --rest_api_port is given.

The log goes to stderr. SIGTERM lets the requests in flight finish, then exits.`,
		Example: `  tensorbridge serve MODEL
  tensorbridge serve --model_config_file=models.config --rest_api_port=8501 --host=0.0.0.0`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: func(_ *cobra.Command, args []string) error {
			a.parsed = true
			if f.version {
				return a.printServerVersion()
			}
			if err := f.takeArguments(args); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
			return a.serve(ctx, &f)
		},
	}
	f.addTo(cmd.Flags())
	return cmd
}

func (a *app) printServerVersion() error {
	info, err := library()
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.stdout, "tensorbridge version %s\nTensorFlow Library: %s\n", buildVersion(), info.Version)
	return err
}

// takeArguments turns MODEL into the flags that it stands for.
func (f *serveFlags) takeArguments(args []string) error {
	switch named := f.basePath != "" || f.modelConfig != ""; {
	case len(args) == 0 && !named:
		return usageErrorf("serve takes a MODEL, --model_base_path or --model_config_file")
	case len(args) == 0:
		return nil
	case named:
		return usageErrorf("MODEL cannot be given with --model_base_path or --model_config_file")
	}
	if _, err := os.Stat(args[0]); err != nil {
		return badInput(err)
	}
	dir, err := filepath.Abs(modelPath(args[0]))
	f.basePath, f.interactive = dir, true
	if !f.set.Changed("model_name") {
		f.name = filepath.Base(dir)
	}
	if !f.set.Changed("rest_api_port") {
		f.restPort = defaultRESTPort
	}
	return err
}

// serve returns when ctx has ended and the requests in flight have been answered.
func (a *app) serve(ctx context.Context, f *serveFlags) error {
	log := slog.New(slog.NewTextHandler(a.stderr, nil))
	config, err := f.config(log)
	if err != nil {
		return err
	}
	server, err := serving.New(config)
	if err != nil {
		return usageErrorf("%w", err)
	}
	defer server.Close()
	ports, err := newPorts(server, f, log)
	if err != nil {
		return err
	}
	if _, err := library(); err != nil {
		return err
	}
	// As with TF Serving, an open port means that the models are there.
	if err := f.loadModels(ctx, server, log); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	defer ports.drain()
	if err := ports.open(ctx); err != nil {
		return err
	}
	if f.restPort != 0 && f.modelConfig == "" {
		printRequest(a.stdout, server, f.name, ports.restAddress())
	}
	select {
	case err := <-ports.failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (f *serveFlags) loadModels(ctx context.Context, server *serving.Server, log *slog.Logger) (err error) {
	if f.modelConfig != "" {
		err = server.WatchConfigFile(ctx, f.modelConfig, duration(f.configPoll, time.Second))
	} else {
		err = server.SetModels(ctx, serving.Model{Name: f.name, Dir: f.basePath})
	}
	if !errors.Is(err, serving.ErrNotReady) || f.interactive {
		return err
	}
	log.Warn("waiting until every model has a version") // another process may be copying them
	return server.Wait(ctx)
}
