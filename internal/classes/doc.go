// Package classes turns a classifier's scores into an answer: probabilities, the
// best few classes, and their labels.
package classes
