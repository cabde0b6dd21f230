// Package standingpu gives a test's child process two devices of type GPU.
//
// TensorFlow's real placer, allocator and copies run on them, and the host cannot
// read their memory. They have only the kernels that TensorFlow registers for every
// device, such as Identity, variables and control flow, so arithmetic stays on the CPU.
// AssignAddVariableOp and AssignSubVariableOp crash on them: a real GPU replaces those kernels.
package standingpu
