// Package graphdef treats a GraphDef as Go data. It indexes, walks and edits
// one, and says what each op may do. It makes no session and runs nothing.
package graphdef
