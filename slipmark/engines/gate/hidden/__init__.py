"""Text in an instruction file that an agent reads and a person reviewing it does not see."""
