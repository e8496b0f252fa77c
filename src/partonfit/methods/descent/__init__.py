"""Training networks by gradient descent or by the genetic algorithm."""
