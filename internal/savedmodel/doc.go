// Package savedmodel reads a SavedModel's folder or a MetaGraph's file, in binary
// or text form, and restores and initializes its graph on an engine. It also writes
// such folders: from plain [Contents] with [Write], or as a model was read with [File.Export].
//
// It does not use TF_LoadSessionFromSavedModel. A session from that function
// breaks for good when a node is added to a model that is newer than the
// library, and we add nodes.
package savedmodel
