package sandbox

import (
	"crypto/sha256"
	"net/http"
	"time"
)

const (
	keyHeader   = "Idempotency-Key"
	keyLifetime = 24 * time.Hour
)

type keyID struct{ scope, key string }

// entry is what a provider remembers of one key.
type entry struct {
	id      keyID
	created time.Time // the first request; the key's lifetime counts from here
	started time.Time // the run that holds the key
	request fingerprint

	stored    *answer // nil while in progress
	wrote     bool    // the run had its effect, and crashed
	takenOver bool    // another run has the key now
}

type fingerprint struct {
	route *route
	path  string
	body  [sha256.Size]byte
}

// outcome is how one run of an operation ended.
type outcome struct {
	answer  answer // what the operation answered, even if a crash lost it
	wrote   bool
	crashed bool
}

// call is one run of an operation. A route's run gets it with Provider.mu held.
type call struct {
	*Request
	provider *Provider
	route    *route
	params   []string
	members  object // the request's body
	entry    *entry // nil without a key
	effect   *Effect
}

// process is the provider's whole handling of a request that has reached it.
// It returns no answer if the provider is closed meanwhile.
func (p *Provider) process(x *exchange) answer {
	c := &call{Request: &x.request, provider: p}

	p.mu.Lock()
	a, run := c.admit()
	declineIf := p.declineIf
	p.mu.Unlock()

	if run {
		if !p.sleep(x.fault.slow) {
			return answer{}
		}
		fault := x.fault
		if fault.decline == nil && declineIf != nil && c.IsWrite() && declineIf(x.request) {
			fault = Decline().With(fault)
		}
		a = c.finish(fault)
	}

	p.mu.Lock()
	x.logged.ProviderStatus = a.status
	p.mu.Unlock()
	if c.effect != nil && x.fault.onCommit != nil {
		x.fault.onCommit(*c.effect)
	}
	return a
}

// admit checks credential, route and key. It answers, or lets the operation run.
func (c *call) admit() (a answer, run bool) {
	if c.Credential == "" || c.provider.revoked[c.Credential] {
		return c.reject(unauthorized), false
	}
	contract := c.provider.contract
	var refusal *rejection
	if c.route, c.params, refusal = contract.find(c.Request); refusal != nil {
		return c.reject(*refusal), false
	}
	if !c.route.keyed {
		return answer{}, true
	}
	if contract.checkKey != nil {
		if refusal := contract.checkKey(c.Header[keyHeader]); refusal != nil {
			return c.reject(*refusal), false
		}
	}
	if c.Key == "" {
		return answer{}, true
	}
	return c.claimKey()
}

func (c *call) claimKey() (a answer, run bool) {
	p, now := c.provider, time.Now()
	claim := &entry{
		id:      keyID{key: c.Key},
		created: now,
		started: now,
		request: fingerprint{c.route, c.Path, sha256.Sum256(c.Body)},
	}
	if p.contract.keyPerCredential {
		claim.id.scope = c.Credential
	}
	if known := p.keys[claim.id]; known != nil && now.Sub(known.created) < keyLifetime {
		a, takeOver := p.contract.repeat(known, known.request == claim.request)
		if !takeOver {
			return a, false
		}
		known.takenOver = true
		claim.created = known.created
	}
	p.keys[claim.id] = claim
	c.entry = claim
	return answer{}, true
}

// finish runs the operation and settles its key, as one step.
func (c *call) finish(fault Fault) answer {
	p := c.provider
	members, isObject := parseObject(c.Body)
	c.members = members

	p.mu.Lock()
	defer p.mu.Unlock()
	if c.entry != nil && c.entry.takenOver {
		return c.reject(internalError)
	}

	o := outcome{crashed: fault.crash != 0}
	switch {
	case fault.crash == crashBefore:
	case !isObject:
		o.answer = c.reject(invalid("The body must be a JSON object."))
	default:
		o.answer = c.run(fault.decline)
		o.wrote = c.effect != nil
	}
	if e := c.entry; e != nil && !p.contract.settle(e, o) && p.keys[e.id] == e {
		delete(p.keys, e.id)
	}
	if o.crashed {
		return c.reject(internalError)
	}
	return o.answer
}

func (c *call) run(decline *rejection) answer {
	if c.route.validate != nil {
		if problem := c.route.validate(c.members); problem != "" {
			return c.reject(invalid(problem))
		}
	}
	switch {
	case decline != nil && decline.status != 0:
		return c.reject(*decline)
	case decline != nil && c.IsWrite():
		return c.reject(c.route.decline)
	}
	return c.route.run(c)
}

func (c *call) reject(r rejection) answer { return c.provider.contract.errorAnswer(r) }

// commit writes the call's effect on a resource to the ledger.
func (c *call) commit(resource object) {
	c.effect = &Effect{
		Time:       time.Now(),
		Kind:       c.route.kind,
		Method:     c.Method,
		Path:       c.Path,
		Credential: c.Credential,
		ResourceID: resource.text("id"),
		Body:       c.Body,
	}
	if c.entry != nil {
		c.effect.Key = c.Key
	}
	c.provider.ledger = append(c.provider.ledger, *c.effect)
}

// create turns the request's members into a new resource, and commits it.
func (c *call) create() object {
	c.members.setText("id", resourceID(len(c.provider.ledger)+1))
	c.commit(c.members)
	return c.members
}

// list answers with the resources that have every member named in the query.
func (c *call) list(contentType string, candidates []object, except string) answer {
	found := []object{}
	for _, resource := range candidates {
		if resource.matches(c.Query, except) {
			found = append(found, resource)
		}
	}
	return newAnswer(http.StatusOK, contentType, encode(found))
}
