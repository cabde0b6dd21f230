// Package statuses gives each error the code and message that a client sees.
package statuses
