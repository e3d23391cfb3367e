package soak

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"strconv"
	"time"
)

// The statuses that invite a retry. Only a server error may follow a write
// that was applied: the others say that it was not.
var (
	serverErrors = []int{500, 502, 503, 504}
	refusals     = append([]int{408, 429}, serverErrors...)
)

// refuse answers with one of the statuses.
func (d delivery) refuse(w http.ResponseWriter, statuses []int) {
	if d.dice.IntN(4) == 0 {
		w.Header().Set("Retry-After", "0.005")
	}
	d.reply(w, pick(d.dice, statuses...))
}

// reply sends the call's reply, which serves as the text of an error too.
func (d delivery) reply(w http.ResponseWriter, status int) {
	body, header := d.plan.reply(d.call, d.version), w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set(versionHeader, strconv.Itoa(d.version))
	if status == http.StatusOK {
		d.identify(header)
	}
	if d.call.gzip && d.r.Header.Get("Accept-Encoding") == "gzip" {
		header.Set("Content-Encoding", "gzip")
		body = compress(body)
	} else if status == http.StatusOK && d.call.validator == strongTag {
		if d.r.Header.Get("Range") != "" && d.dice.IntN(4) == 0 {
			d.r.Header.Del("Range") // a server is free to ignore it
		}
		http.ServeContent(w, d.r, "", time.Time{}, bytes.NewReader(body))
		return
	}
	if d.dice.IntN(2) == 0 {
		header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client may be gone
}

// identify gives the reply its validator.
func (d delivery) identify(header http.Header) {
	tag := strconv.Quote(strconv.Itoa(d.version))
	switch d.call.validator {
	case strongTag:
		header.Set("ETag", tag)
	case weakTag:
		header.Set("ETag", "W/"+tag)
	case oldDate:
		header.Set("Last-Modified", "Fri, 01 Jan 1999 00:00:00 GMT")
	}
}

func compress(body []byte) []byte {
	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly) // the cheapest; none of these can fail
	_, _ = zip.Write(body)
	_ = zip.Close()
	return packed.Bytes()
}
