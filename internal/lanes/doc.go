// Package lanes sizes the lanes and thread pools of one engine, from its configuration.
package lanes
