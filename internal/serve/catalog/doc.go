// Package catalog keeps the versions of named models that their folders and
// policies call for, and finds the one that a request means.
//
// A request takes no lock. A change holds Catalog.changing, and a model's mu is
// taken last and briefly.
package catalog
