"""The one trial engine. A live session and a simulation plug different parts into it."""
