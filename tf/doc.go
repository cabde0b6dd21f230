// Package tf calls TensorFlow models and graphs.
package tf
