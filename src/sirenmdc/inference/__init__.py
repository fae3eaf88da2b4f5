"""From a catalogue and injections to a posterior. Nothing here can see a truth."""
