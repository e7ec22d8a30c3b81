(function_declaration name: (_) @name) @function
(assignment_statement (variable_list . name: (_) @name) (expression_list . value: (function_definition))) @function
(function_call name: (identifier) @_f arguments: (arguments . (string) @import) (#any-of? @_f "require" "dofile"))
(function_call name: [(identifier) @reference (dot_index_expression field: (_) @reference) (method_index_expression method: (_) @reference)])
