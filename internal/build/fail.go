package build

// Fail records a mistake that the caller found.
func (b *Builder) Fail(err error) Output {
	return b.try("", func() (Output, error) { return Output{}, err })
}
