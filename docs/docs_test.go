// Package docs_test keeps the manual honest.
package docs_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"go/types"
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
// that one file.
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
			for _, problem := range badImports(example.Play) {
				t.Errorf("%s: Example%s %s", name, example.Name, problem)
			}
		}
	}
}

// badImports finds the imports that keep a program from compiling outside this
// module. Package doc leaves an unused one when it takes part of a var block.
func badImports(program *ast.File) (problems []string) {
	var imports []*ast.ImportSpec
	used := map[string]bool{"_": true}
	ast.Inspect(program, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.ImportSpec:
			imports = append(imports, n)
		case *ast.SelectorExpr:
			used[types.ExprString(n.X)] = true
		}
		return true
	})
	for _, spec := range imports {
		from := strings.Trim(spec.Path.Value, `"`)
		name := path.Base(from)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		switch {
		case strings.Contains(from, "/internal/"):
			problems = append(problems, "imports the internal package "+from)
		case !used[name] && !majorVersion.MatchString(name):
			problems = append(problems, "imports "+from+" and does not use it")
		}
	}
	return problems
}

// majorVersion matches the end of an import path that is not the package's name.
var majorVersion = regexp.MustCompile(`^v\d+$`)
