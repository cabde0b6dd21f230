package main

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/tf"
)

func (a *app) doctorCommand() *cobra.Command {
	var asJSON, isProbe bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show which TensorFlow is used, and its devices",
		Long: `Open TensorFlow's library, and show its version, its file, how it was found and
the devices it sees, with its reasons for skipping a GPU. If no library is found,
list the places tried and how to install it.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.quietly(func([]string) error {
			r, err := diagnose()
			if err != nil {
				return err
			}
			if !isProbe {
				if r.GPUNotes, err = whyGPUsAreSkipped(slices.ContainsFunc(r.Devices, device.isGPU)); err != nil {
					return err
				}
			}
			return show(a.stdout, r, asJSON)
		}),
	}
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&isProbe, probeFlag, false, "")
	cmd.Flags().Lookup(probeFlag).Hidden = true
	return cmd
}

func addJSONFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "write JSON instead of a table")
}

type diagnosis struct {
	Version    string   `json:"tensorbridge"`
	Go         string   `json:"go"`
	Platform   string   `json:"platform"`
	TensorFlow text     `json:"tensorflow"`
	Library    text     `json:"library"`
	Source     text     `json:"source"`
	Devices    []device `json:"devices"`
	GPUNotes   []text   `json:"gpu_notes,omitempty"`
}

type device struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	MemoryBytes int64  `json:"memory_bytes"`
}

func (d device) isGPU() bool { return d.Type == "GPU" }

func diagnose() (*diagnosis, error) {
	info, err := library()
	if err != nil {
		return nil, err
	}
	devices, err := tf.OpenDevices()
	if err != nil {
		return nil, err
	}
	d := &diagnosis{
		Version: buildVersion(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
		TensorFlow: text(info.Version), Library: text(info.Path), Source: text(info.Source),
	}
	for _, found := range devices.List() {
		d.Devices = append(d.Devices, device{found.Name, found.Type, found.MemoryBytes})
	}
	return d, devices.Close()
}

func (d *diagnosis) table() table {
	t := table{
		{"tensorbridge", fmt.Sprintf("%s (%s, %s)", d.Version, d.Go, d.Platform)},
		{"TensorFlow", string(d.TensorFlow)},
		{"library", string(d.Library)},
		{"found through", string(d.Source)},
	}
	for _, device := range d.Devices {
		if device.Type == "CPU" { // TensorFlow reports a fixed, meaningless limit for it
			t.add("device", device.Name)
		} else {
			t.add("device", fmt.Sprintf("%s, %d MiB", device.Name, device.MemoryBytes>>20))
		}
	}
	for _, note := range d.GPUNotes {
		t.add("GPU skipped", string(note))
	}
	return t
}
