package httpx

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
)

// SetFileBody makes the rest of f, from its current offset, the body of req,
// so that it can be resent or follow a redirect without being held in memory.
// If the file's size or modification time changes, the request is not resent.
//
// f must be a regular file. Its offset does not move, and the caller closes it
// when done with the response.
func SetFileBody(req *http.Request, f *os.File) error {
	before, err := f.Stat()
	if err != nil {
		return fmt.Errorf("httpx.SetFileBody: %w", err)
	}
	if !before.Mode().IsRegular() {
		return fmt.Errorf("httpx.SetFileBody: %s is not a regular file", f.Name())
	}
	offset, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return fmt.Errorf("httpx.SetFileBody: %w", err)
	}
	SetSectionBody(req, io.NewSectionReader(f, offset, max(before.Size()-offset, 0)))
	reopen := req.GetBody
	req.GetBody = func() (io.ReadCloser, error) {
		now, err := f.Stat()
		if err != nil {
			return nil, err
		}
		if now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime()) {
			return nil, errors.New("the file changed after it was first sent")
		}
		return reopen()
	}
	return nil
}

// SetSectionBody is [SetFileBody] for any io.ReaderAt: the whole of section
// becomes the body of req. Its bytes must not change during the request.
func SetSectionBody(req *http.Request, section *io.SectionReader) {
	open := func() io.ReadCloser {
		if section.Size() == 0 {
			return http.NoBody // any other empty body would count as one of unknown length
		}
		return io.NopCloser(io.NewSectionReader(section.Outer()))
	}
	req.Body, req.ContentLength = open(), section.Size()
	req.GetBody = func() (io.ReadCloser, error) { return open(), nil }
}
