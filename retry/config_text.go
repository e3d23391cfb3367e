package retry

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxConfigText = 4 << 10 // far above any real text; a file passed by mistake is not parsed
	maxQuoted     = 100     // keeps such a file out of the log
)

var (
	comment = regexp.MustCompile(`#[^\r\n]*`)

	// commaInNumber finds a pair such as base=0,5s, whose comma may be a decimal
	// mark, a thousands mark or the end of the pair.
	commaInNumber = regexp.MustCompile(`[^,;\r\n]*\d,\d[^,;\r\n]*`)

	// splitNumber finds a space whose removal would turn two numbers into one.
	splitNumber = regexp.MustCompile(`[\d.] [\d.]`)

	// secondKey finds, in a value, the key of a pair that nothing sets apart.
	secondKey = regexp.MustCompile(`=|[a-z]:`)

	wordBreaks = strings.NewReplacer("-", "", "_", "")
)

// splitPairs returns the pairs of a Config's text, each with its white space
// reduced to single spaces.
//
// A comma or a semicolon always ends a pair. A line end does so only where the
// next line starts another, because white space may also stand inside a pair.
func splitPairs(text string) (pairs []string, err error) {
	if len(text) > maxConfigText {
		return nil, invalidError("the text has %d bytes, and the limit is %d", len(text), maxConfigText)
	}
	text = strings.TrimPrefix(text, "\ufeff") // Windows editors start a file with it
	text = comment.ReplaceAllString(text, "")
	if pair := commaInNumber.FindString(text); pair != "" {
		return nil, invalidError("%s: a comma inside a number is ambiguous; write it as in 0.5s or 1500ms", quoteStart(pair))
	}
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		var words []string
		assigned := false
		for line := range strings.FieldsFuncSeq(part, func(r rune) bool { return r == '\n' || r == '\r' }) {
			assigns := strings.ContainsAny(line, "=:")
			if assigned && assigns {
				pairs, words = append(pairs, strings.Join(words, " ")), nil
			}
			words, assigned = append(words, strings.Fields(line)...), assigned || assigns
		}
		if len(words) > 0 {
			pairs = append(pairs, strings.Join(words, " "))
		}
	}
	return pairs, nil
}

// cutPair returns the key and the value of a pair, in lower case and with no
// spaces, and reports whether it is exactly one pair.
func cutPair(pair string) (key, value string, ok bool) {
	pair = strings.ToLower(strings.ReplaceAll(pair, " ", ""))
	i := strings.IndexAny(pair, "=:")
	if i < 0 {
		return "", "", false
	}
	return pair[:i], pair[i+1:], !secondKey.MatchString(pair[i+1:])
}

// sameKey reports whether two keys in lower case differ only in what joins their words.
func sameKey(a, b string) bool { return wordBreaks.Replace(a) == wordBreaks.Replace(b) }

// quoteStart quotes as much of s as fits in maxQuoted bytes.
func quoteStart(s string) string {
	kept := s[:min(len(s), maxQuoted)]
	for len(strconv.Quote(kept)) > maxQuoted {
		_, size := utf8.DecodeLastRuneInString(kept)
		kept = kept[:len(kept)-size]
	}
	if kept != s {
		return strconv.Quote(kept) + "..."
	}
	return strconv.Quote(s)
}
