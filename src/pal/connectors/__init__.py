"""The world outside: fetching, searching the web, and services that workflows act on."""
