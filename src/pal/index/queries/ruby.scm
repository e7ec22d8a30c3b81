(method name: (_) @name) @function
(singleton_method name: (_) @name) @function
(class name: (_) @name) @container
(module name: (_) @name) @container
(assignment left: (constant) @constant)
(call method: (identifier) @_f arguments: (argument_list . (string) @import) (#any-of? @_f "require" "require_relative" "load"))
(call method: (identifier) @reference)
(call receiver: (constant) @reference)
(body_statement (identifier) @reference)
(superclass (constant) @reference)
