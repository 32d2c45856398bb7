"""Work as a list of tasks over fixed row ranges, and the executors that go through it."""
