package httpx

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strings"
)

// net/http gives these errors no type, so their text is all there is to go by.
var (
	invalidRequestTexts = []string{
		"unsupported protocol scheme",
		"net/http: invalid header",
		"net/http: invalid trailer",
		"net/http: invalid method",
		"http: nil Request.",
		"http: no Host in request URL",
		"http: invalid Host header",
		"http: Request.ContentLength=",
		"http: ContentLength=",
		"control character in Request.URL",
		"request body larger than specified content length",
		"request header list larger than",
		"invalid HTTP header",
		"invalid HTTP trailer",
		"invalid request :path",
	}
	permanentTexts = []string{
		"server response headers exceeded",
		"response header list larger than",
		"Proxy Authentication Required",
	}
)

// transient reports whether another attempt might not meet err. It assumes so
// unless it knows better: many passing faults have no type, and a wrong guess
// costs only a few attempts.
func transient(err error) bool {
	if own, ok := errors.AsType[interface {
		error
		Retryable() bool
	}](err); ok {
		return own.Retryable()
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	if text := err.Error(); strings.Contains(text, "remote error: tls: ") {
		return strings.Contains(text, "tls: internal error") // the one alert that can pass
	}
	permanent := is[*tls.CertificateVerificationError](err) || is[tls.RecordHeaderError](err) ||
		is[x509.UnknownAuthorityError](err) || is[x509.HostnameError](err) || is[x509.CertificateInvalidError](err) ||
		is[*net.AddrError](err) || mentions(err, permanentTexts)
	return !permanent
}

// invalidRequest reports whether err is a fault in the request itself.
func invalidRequest(err error) bool { return is[bodyError](err) || mentions(err, invalidRequestTexts) }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func mentions(err error, texts []string) bool {
	text := err.Error()
	return slices.ContainsFunc(texts, func(t string) bool { return strings.Contains(text, t) })
}
