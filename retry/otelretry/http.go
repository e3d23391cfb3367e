package otelretry

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/semconv/v1.45.0/httpconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
)

// HTTP returns the option that traces and measures a transport of package
// httpx. It does the work of otelhttp's transport, so do not add that as well.
//
// Each attempt is a client span, which its request's context and headers carry.
// Spans end when the response's headers arrive. They hold the URL without its
// userinfo and query, where secrets are often found.
func HTTP(opts ...Option) httpx.Option {
	tracer, meter, propagator := resolve(opts)
	r := &requests{tracer: tracer, propagator: propagator, durations: checked(httpconv.NewClientRequestDuration(meter)).Inst()}
	return httpx.Options(httpx.WithRetry(retry.WithTracer(newCalls(tracer, meter))), httpx.WithAttemptHook(r.start))
}

// requests reports HTTP attempts.
type requests struct {
	tracer     trace.Tracer
	propagator propagation.TextMapPropagator
	durations  metric.Float64Histogram
	sets       sets[requestKey]
}

var clientKind = trace.WithSpanKind(trace.SpanKindClient)

func (r *requests) start(req *http.Request) (context.Context, func(*http.Response, error)) {
	to := destinationOf(req)
	attrs := append(to.appendTo(make([]attribute.KeyValue, 0, 5)), semconv.URLFull(redacted(req.URL)))
	if n := resends(req); n > 0 {
		attrs = append(attrs, semconv.HTTPRequestResendCount(n))
	}
	name := to.method
	if name == otherMethod {
		name, attrs = "HTTP", append(attrs, semconv.HTTPRequestMethodOriginal(valid(req.Method)))
	}
	began := time.Now()
	ctx, span := r.tracer.Start(req.Context(), name, clientKind, trace.WithAttributes(attrs...))
	r.propagator.Inject(ctx, propagation.HeaderCarrier(req.Header))
	return ctx, func(resp *http.Response, err error) {
		end := endingOf(resp, err)
		r.durations.Record(ctx, time.Since(began).Seconds(), r.sets.of(requestKey{to, end})...)
		if span.IsRecording() {
			span.SetAttributes(end.appendTo(make([]attribute.KeyValue, 0, 2))...)
			markFailure(span, end.status, err)
		}
		span.End()
	}
}

// resends counts the attempts before req. By the conventions, that includes
// those of the redirects that led to it.
func resends(req *http.Request) int {
	n := httpx.Attempt(req) - 1
	for from := req.Response; from != nil && from.Request != nil; from = from.Request.Response {
		n += httpx.Attempt(from.Request)
	}
	return n
}

func redacted(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

const otherMethod = "_OTHER"

// A destination is the attributes that are known when an attempt starts.
type destination struct {
	method, address string
	port            int
}

func destinationOf(req *http.Request) destination {
	d := destination{method: cmp.Or(req.Method, http.MethodGet), address: req.URL.Hostname(), port: 80}
	switch d.method {
	case "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT", "QUERY":
	default:
		d.method = otherMethod
	}
	if port := req.URL.Port(); port != "" {
		d.port, _ = strconv.Atoi(port) // it is all digits, and the dial fails if they are too many
	} else if req.URL.Scheme == "https" {
		d.port = 443
	}
	return d
}

func (d destination) appendTo(attrs []attribute.KeyValue) []attribute.KeyValue {
	return append(attrs, semconv.HTTPRequestMethodKey.String(d.method), semconv.ServerAddress(valid(d.address)), semconv.ServerPort(d.port))
}

// An ending is the attributes that are known when an attempt ends.
type ending struct {
	status             int // 0 if there was no response
	version, errorType string
}

func endingOf(resp *http.Response, err error) (e ending) {
	if resp != nil {
		e.status, e.version = resp.StatusCode, strings.TrimPrefix(resp.Proto, "HTTP/")
		if resp.ProtoMajor > 1 {
			e.version = strings.TrimSuffix(e.version, ".0")
		}
	}
	e.errorType = errorType(e.status, err)
	return e
}

func (e ending) appendTo(attrs []attribute.KeyValue) []attribute.KeyValue {
	if e.status != 0 {
		attrs = append(attrs, semconv.HTTPResponseStatusCode(e.status))
	}
	if e.version != "" {
		attrs = append(attrs, semconv.NetworkProtocolVersion(e.version))
	}
	return attrs
}

// A requestKey is the attributes of http.client.request.duration.
type requestKey struct {
	to  destination
	end ending
}

func (k requestKey) attributes() []attribute.KeyValue {
	attrs := k.end.appendTo(k.to.appendTo(nil))
	if k.end.errorType != "" {
		attrs = append(attrs, semconv.ErrorTypeKey.String(k.end.errorType))
	}
	return attrs
}
