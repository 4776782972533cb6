package sandbox

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// Of these codes, the page names only plan_limit.
var (
	slotTaken         = rejection{http.StatusConflict, "slot_taken", "The time slot is taken."}
	planLimit         = rejection{http.StatusConflict, "plan_limit", "The salon has reached the limit of its plan."}
	invalidTransition = rejection{http.StatusConflict, "invalid_transition", "The appointment's status does not allow this."}
)

const (
	appointments = "/api/salons/*/appointments"
	customers    = "/api/salons/*/customers"

	scheduled = "scheduled"
	cancelled = "cancelled"
)

// nextStatuses has every status of an appointment, and those that may follow it.
var nextStatuses = map[string][]string{
	scheduled:   {"confirmed", "completed", "no_show", cancelled},
	"confirmed": {"completed", "no_show", cancelled},
	"completed": nil,
	"no_show":   nil,
	cancelled:   nil,
}

var salonRoutes = []route{
	{method: http.MethodPost, pattern: appointments, kind: KindAppointment, keyed: true, decline: slotTaken, validate: validateAppointment, run: createAppointment},
	{method: http.MethodPost, pattern: customers, kind: KindCustomer, keyed: true, decline: planLimit, validate: validateCustomer, run: createCustomer},
	{method: http.MethodGet, pattern: appointments, run: listAppointments},
	{method: http.MethodGet, pattern: customers, run: listCustomers},
	{method: http.MethodGet, pattern: appointments + "/*", run: byID(KindAppointment, show)},
	{method: http.MethodGet, pattern: customers + "/*", run: byID(KindCustomer, show)},
	{method: http.MethodPost, pattern: appointments + "/*/reschedule", kind: KindReschedule, decline: slotTaken, validate: validateStart, run: byID(KindAppointment, reschedule)},
	{method: http.MethodPost, pattern: appointments + "/*/cancel", kind: KindAppointmentCancel, decline: invalidTransition, run: byID(KindAppointment, cancelAppointment)},
	{method: http.MethodPost, pattern: appointments + "/*/status", kind: KindStatusChange, decline: invalidTransition, validate: validateStatus, run: byID(KindAppointment, changeStatus)},
}

func validateCustomer(o object) string {
	for _, name := range []string{"name", "phone"} {
		if o[name] != nil && strings.TrimSpace(o.text(name)) == "" {
			return name + " must not be empty."
		}
	}
	return ""
}

func validateAppointment(o object) string {
	if o["startsAt"] == nil {
		return ""
	}
	return validateStart(o)
}

func validateStart(o object) string {
	if _, ok := startOf(o); !ok {
		return "startsAt must be an RFC 3339 time."
	}
	return ""
}

func validateStatus(o object) string {
	if _, ok := nextStatuses[o.text("status")]; !ok {
		return "status must be scheduled, confirmed, completed, no_show or cancelled."
	}
	return ""
}

func startOf(o object) (time.Time, bool) {
	start, err := time.Parse(time.RFC3339, o.text("startsAt"))
	return start, err == nil
}

// inSalon labels resources of the salon in the request's path.
func (c *call) inSalon(kind Kind, attribute, value string) label {
	return label{kind, c.params[0], attribute, value}
}

// slot labels the appointment that holds a professional's time.
func (c *call) slot(appointment object, start time.Time) label {
	return c.inSalon(KindAppointment, "slot", start.UTC().Format(time.RFC3339Nano)+" "+appointment.text("professionalId"))
}

func (c *call) day(start time.Time) label {
	return c.inSalon(KindAppointment, "date", start.Format(time.DateOnly))
}

// book gives an appointment the slot and day of its start, if it has one.
func (c *call) book(appointment object) {
	if start, ok := startOf(appointment); ok {
		c.provider.resources.file(c.slot(appointment, start), appointment)
		c.provider.resources.file(c.day(start), appointment)
	}
}

func (c *call) createInSalon() answer {
	resource := c.create()
	id := c.effect.ResourceID
	c.provider.resources.file(c.inSalon(c.route.kind, "", ""), resource)
	c.provider.resources.file(c.inSalon(c.route.kind, "id", id), resource)
	location := "/" + strings.Trim(c.Path, "/") + "/" + id
	return newAnswer(http.StatusCreated, pegaVezJSON, encode(resource)).with("Location", location)
}

func createCustomer(c *call) answer {
	c.provider.resources.file(c.inSalon(KindCustomer, "phone", c.members.text("phone")), c.members)
	return c.createInSalon()
}

func createAppointment(c *call) answer {
	if start, ok := startOf(c.members); ok && len(c.provider.resources[c.slot(c.members, start)]) > 0 {
		return c.reject(slotTaken)
	}
	c.members.setText("status", scheduled)
	c.book(c.members)
	return c.createInSalon()
}

func listAppointments(c *call) answer { return c.listInSalon(KindAppointment, "date") }
func listCustomers(c *call) answer    { return c.listInSalon(KindCustomer, "phone") }

func (c *call) listInSalon(kind Kind, filedBy string) answer {
	group := c.inSalon(kind, "", "")
	if c.Query.Has(filedBy) {
		group = c.inSalon(kind, filedBy, c.Query.Get(filedBy))
	}
	return c.list(pegaVezJSON, c.provider.resources[group], filedBy)
}

// byID runs act on the resource in the request's path, or answers 404.
func byID(kind Kind, act func(*call, object) answer) func(*call) answer {
	return func(c *call) answer {
		found := c.provider.resources[c.inSalon(kind, "id", c.params[1])]
		if len(found) == 0 {
			return c.reject(notFound)
		}
		return act(c, found[0])
	}
}

func show(_ *call, resource object) answer {
	return newAnswer(http.StatusOK, pegaVezJSON, encode(resource))
}

func reschedule(c *call, appointment object) answer {
	from, hadStart := startOf(appointment)
	to, _ := startOf(c.members)
	switch {
	case nextStatuses[appointment.text("status")] == nil:
		return c.reject(invalidTransition)
	case hadStart && to.Equal(from):
		return show(c, appointment)
	case len(c.provider.resources[c.slot(appointment, to)]) > 0:
		return c.reject(slotTaken)
	case hadStart:
		delete(c.provider.resources, c.slot(appointment, from))
		c.provider.resources.unfile(c.day(from), appointment)
	}
	appointment["startsAt"] = c.members["startsAt"]
	c.book(appointment)
	c.commit(appointment)
	return show(c, appointment)
}

func cancelAppointment(c *call, appointment object) answer { return moveTo(c, appointment, cancelled) }

func changeStatus(c *call, appointment object) answer {
	return moveTo(c, appointment, c.members.text("status"))
}

func moveTo(c *call, appointment object, status string) answer {
	if !slices.Contains(nextStatuses[appointment.text("status")], status) {
		return c.reject(invalidTransition)
	}
	if start, ok := startOf(appointment); ok && status == cancelled {
		delete(c.provider.resources, c.slot(appointment, start))
	}
	appointment.setText("status", status)
	c.commit(appointment)
	return show(c, appointment)
}
