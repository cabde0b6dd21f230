// Package session prepares an engine's calls by the names of its graph's tensors.
package session
