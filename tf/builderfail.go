package tf

// Fail records a mistake for [Builder.Build] to report, and returns an Output
// that has failed. It is for functions that add several operations and check
// arguments of their own.
func (b *Builder) Fail(err error) Output { return Output(b.builder().Fail(err)) }
