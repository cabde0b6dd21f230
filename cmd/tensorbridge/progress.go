package main

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progress is a bar on a terminal. A nil one shows nothing, and failing to draw is no reason to stop.
type progress struct {
	bar  *progressbar.ProgressBar
	rows int
}

// newProgress takes -1 for a total that is unknown.
func newProgress(terminal io.Writer, total int64) *progress {
	if terminal == nil {
		return nil
	}
	// The bar would end early at its total, since reading runs ahead of the work.
	if total >= 0 {
		total++
	}
	return &progress{bar: progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(terminal), progressbar.OptionSetWidth(30), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())}
}

func (p *progress) advance(rows int, to int64) {
	if p == nil {
		return
	}
	p.rows += rows
	p.bar.Describe(fmt.Sprintf("%d rows", p.rows))
	_ = p.bar.Set64(to)
}

func (p *progress) clear() {
	if p != nil {
		_ = p.bar.Clear()
	}
}
