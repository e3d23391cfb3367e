// Package docs_test keeps the manual honest.
package docs_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var repo = os.DirFS("..")

// files returns the contents of the repository's files that have the extension.
func files(t *testing.T, ext string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := fs.WalkDir(repo, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && name != "." && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ext {
			return err
		}
		text, err := fs.ReadFile(repo, name)
		found[name] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

// A snippet compiles because it is a quotation from a Go file, and CI builds
// every Go file.
func TestSnippetsAreQuotedFromCode(t *testing.T) {
	var sources []string
	for _, code := range files(t, ".go") {
		sources = append(sources, squeeze(code))
	}
	snippet := regexp.MustCompile("(?s)```go\r?\n(.*?)```")
	for page, text := range files(t, ".md") {
		for _, m := range snippet.FindAllStringSubmatch(text, -1) {
			quoted := squeeze(m[1])
			if !slices.ContainsFunc(sources, func(code string) bool { return strings.Contains(code, quoted) }) {
				t.Errorf("%s: no Go file holds this snippet:\n%s", page, m[1])
			}
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([\w./-]+)(#[\w-]*)?\)`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	for page, text := range files(t, ".md") {
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			if _, err := fs.Stat(repo, path.Join(path.Dir(page), m[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
