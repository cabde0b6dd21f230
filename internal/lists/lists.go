package lists

// Map returns convert's result for each element. It never returns nil.
func Map[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = convert(v)
	}
	return to
}
