package main

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

const riverBacklog = 2000 // jobs inserted and not yet completed

// riverSettings are the settings that are tried; the fastest counts. A short fetch
// cooldown starts jobs sooner, and a long one fetches more of them with each query.
var riverSettings = map[string]struct {
	workers  int
	cooldown time.Duration
}{
	"300-workers-100ms":  {300, 100 * time.Millisecond},
	"2000-workers-20ms":  {2000, 20 * time.Millisecond},
	"2000-workers-250ms": {2000, 250 * time.Millisecond},
}

// Kind implements river.JobArgs.
func (payment) Kind() string { return "payment" }

// river gives River every advantage that a queue has. It stores completions in
// batches, 50 to 250 ms apart, so callers that waited for them would measure that
// timer. Instead they go on inserting, and an operation counts once its completion
// is stored. Jobs are not made unique by ID, which would cost River an index entry.
func (c *child) river(ctx context.Context) (contender, error) {
	settings := riverSettings[c.Variant]
	pool, err := c.connect(ctx)
	if err != nil {
		return contender{}, err
	}
	driver, silent := riverpgxv5.New(pool), slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: silent})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return contender{}, err
	}
	client, body, workers := c.client(), string(c.body), river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[payment]) error {
		result, err := c.post(ctx, client, job.Args.Key, []byte(job.Args.Body))
		if err != nil {
			return err
		}
		return river.RecordOutput(ctx, result)
	}))
	queue, err := river.NewClient(driver, &river.Config{
		FetchCooldown: settings.cooldown, FetchPollInterval: settings.cooldown, Logger: silent, Workers: workers,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: settings.workers}},
	})
	if err != nil {
		return contender{}, err
	}
	events, _ := queue.SubscribeConfig(&river.SubscribeConfig{
		ChanSize: riverBacklog, Kinds: []river.EventKind{river.EventKindJobCompleted, river.EventKindJobFailed},
	})
	backlog, failed, finished := make(chan struct{}, riverBacklog), make(chan error, 1), new(atomic.Int64)
	go func() {
		for event := range events {
			if event.Kind == river.EventKindJobFailed {
				failed <- errors.New("a job failed: " + event.Job.Errors[0].Error)
				return
			}
			finished.Add(1)
			<-backlog
		}
	}()
	return contender{
		call: func(ctx context.Context, id string) error {
			select {
			case backlog <- struct{}{}:
				_, err := queue.Insert(ctx, payment{id, uuid.NewString(), body}, nil)
				return err
			case err := <-failed:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		},
		finished: finished,
		stored:   countOn(pool, "river_job WHERE state = 'completed' AND metadata ? 'output'"),
	}, queue.Start(ctx)
}
