(function_definition name: (_) @name) @function
(program (variable_assignment name: (variable_name) @constant))
(command name: (command_name) @_f . argument: (_) @import (#any-of? @_f "source" "."))
(command name: (command_name (word) @reference))
