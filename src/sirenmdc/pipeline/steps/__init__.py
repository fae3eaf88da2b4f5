"""The work of each rule of the workflows, in a file that is named as the rule is."""
