// Package migration holds the code of docs/migration.md. Each example runs the
// same failure through another library and through retrykit, and prints what
// differs.
package migration
