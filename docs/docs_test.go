// Package docs_test keeps the manual honest.
package docs_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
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

var (
	fenced      = regexp.MustCompile("(?s)```.*?```")
	heading     = regexp.MustCompile(`(?m)^#+ (.*?)\r?$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the names that GitHub gives to the headings of a page.
func anchors(page string) (names []string) {
	for _, m := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([\w./-]*)(?:#([^)]*))?\)`)
	code := regexp.MustCompile(fenced.String() + "|`[^`]*`")
	pages := files(t, ".md")
	for page, text := range pages {
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			target, anchor := page, m[2]
			if m[1] != "" {
				target = path.Join(path.Dir(page), m[1])
			}
			if _, err := fs.Stat(repo, target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
}

// pkg.go.dev shows an Example as the program that package doc makes of it, from
// that one file. Such a program cannot import an internal package.
func TestExamplesRunAsShown(t *testing.T) {
	for name, code := range files(t, ".go") {
		if !strings.HasSuffix(name, "_test.go") || strings.HasPrefix(name, "internal/") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, code, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		if file.Name.Name == "main" { // the page of a command shows no examples
			continue
		}
		for _, example := range doc.Examples(file) {
			if example.Play == nil {
				t.Errorf("%s: Example%s uses a name from another file", name, example.Name)
				continue
			}
			ast.Inspect(example.Play, func(n ast.Node) bool {
				if spec, ok := n.(*ast.ImportSpec); ok && strings.Contains(spec.Path.Value, "/internal/") {
					t.Errorf("%s: Example%s imports %s", name, example.Name, spec.Path.Value)
				}
				return true
			})
		}
	}
}
