// Package limits bounds what one request, and all requests together, may take.
package limits
