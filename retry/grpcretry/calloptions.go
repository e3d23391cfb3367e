package grpcretry

import (
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

// wanted is the call options by which a caller asks how its call ended. They are
// kept from the attempts, which would each answer them, and hedged ones at once.
type wanted []grpc.CallOption

func asksForResults(opt grpc.CallOption) bool {
	switch opt.(type) {
	case grpc.HeaderCallOption, grpc.TrailerCallOption, grpc.PeerCallOption, grpc.OnFinishCallOption:
		return true
	}
	return false
}

func splitOptions(opts []grpc.CallOption) (rest []grpc.CallOption, w wanted) {
	if !slices.ContainsFunc(opts, asksForResults) {
		return opts, nil
	}
	for _, opt := range opts {
		if asksForResults(opt) {
			w = append(w, opt)
		} else {
			rest = append(rest, opt)
		}
	}
	return rest, w
}

// results is what grpc-go tells of an attempt that has ended. All are zero if
// it never had a stream, and header is nil if the server sent only trailers.
type results struct {
	header, trailer metadata.MD
	peer            peer.Peer
}

// answer gives the caller the results of its call, and then its error.
func (w wanted) answer(r *results, err error) {
	for _, opt := range w {
		switch opt := opt.(type) {
		case grpc.HeaderCallOption:
			*opt.HeaderAddr = r.header
		case grpc.TrailerCallOption:
			*opt.TrailerAddr = r.trailer
		case grpc.PeerCallOption:
			*opt.PeerAddr = r.peer
		}
	}
	for _, opt := range w {
		if opt, ok := opt.(grpc.OnFinishCallOption); ok {
			opt.OnFinish(err)
		}
	}
}
