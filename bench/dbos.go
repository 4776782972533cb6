package main

import (
	"context"
	"log/slog"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/google/uuid"
)

// payment is an operation as DBOS and River store it.
type payment struct{ ID, Key, Body string }

// dbos runs a workflow of one step, directly and not through a queue. With no
// Conductor key and no DBOS variable, it connects to nothing but the database.
func (c *child) dbos(ctx context.Context) (contender, error) {
	pool, err := c.connect(ctx)
	if err != nil {
		return contender{}, err
	}
	engine, err := dbos.NewContext(ctx, dbos.Config{
		AppName: "bench", ApplicationVersion: "1",
		SystemDBPool: pool, DatabaseSchema: c.Place.Schema,
		Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return contender{}, err
	}
	client, body := c.client(), string(c.body)
	workflow := func(ctx dbos.Context, p payment) (outcome, error) {
		return dbos.RunAsStep(ctx, func(ctx context.Context) (outcome, error) {
			return c.post(ctx, client, p.Key, []byte(p.Body))
		}, dbos.WithStepName("post"))
	}
	dbos.RegisterWorkflow(engine, workflow)
	return contender{
		call: func(_ context.Context, id string) error {
			handle, err := dbos.RunWorkflow(engine, workflow, payment{id, uuid.NewString(), body}, dbos.WithWorkflowID(id))
			if err == nil {
				_, err = handle.GetResult()
			}
			return err
		},
		stored: countOn(pool, "workflow_status WHERE status = 'SUCCESS'"),
	}, dbos.Launch(engine)
}
