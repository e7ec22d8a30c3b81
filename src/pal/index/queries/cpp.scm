(class_specifier name: (_) @name body: (_)) @container
(call_expression function: [(qualified_identifier) @reference (template_function name: (_) @reference)])
(new_expression type: (type_identifier) @reference)
(base_class_clause (type_identifier) @reference)
