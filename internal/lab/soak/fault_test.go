package soak

import "math/rand/v2"

// A fault is what goes wrong with one delivery of a request.
type fault string

const (
	none fault = "none"

	// Before the request's body is read to its end.
	refuseDial   fault = "dial refused"
	earlyReply   fault = "status before the upload"
	dropUpload   fault = "drop during the upload"
	stallUpload  fault = "stall during the upload"
	redirectOnce fault = "307"

	// Before the write is applied.
	statusBefore fault = "status before applying"
	cutStatus    fault = "status with a cut body"
	dropBefore   fault = "drop before applying"
	slowApply    fault = "slow to apply" // and it goes on if the client leaves

	// After it.
	statusAfter fault = "status after applying"
	dropAfter   fault = "drop after applying"
	stallAfter  fault = "stall after applying"
	resetAfter  fault = "TCP reset after applying" // on HTTP/2, of other calls too
	goAway      fault = "connection retired"       // Connection: close, or GOAWAY
	cutReply    fault = "cut reply"
	stallReply  fault = "stall during the reply"
	cutAndEdit  fault = "cut reply, then a new version"
)

// odds are the faults of the server, in deliveries per thousand.
var odds = []struct {
	fault    fault
	perMille int
}{
	{earlyReply, 25}, {dropUpload, 15}, {stallUpload, 8}, {redirectOnce, 15},
	{statusBefore, 25}, {cutStatus, 10}, {dropBefore, 15}, {slowApply, 15},
	{statusAfter, 15}, {dropAfter, 20}, {stallAfter, 8}, {resetAfter, 4}, {goAway, 8},
	{cutReply, 25}, {stallReply, 8}, {cutAndEdit, 10},
}

func drawFault(r *rand.Rand) fault {
	n := r.IntN(1000)
	for _, o := range odds {
		if n -= o.perMille; n < 0 {
			return o.fault
		}
	}
	return none
}
