(function_definition name: (_) @name) @function
(method_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @container
(interface_declaration name: (_) @name) @container
(trait_declaration name: (_) @name) @container
(enum_declaration name: (_) @name) @container
(const_element (name) @constant)
(namespace_use_declaration) @import
([(require_expression (_) @import) (require_once_expression (_) @import) (include_expression (_) @import) (include_once_expression (_) @import)])
(function_call_expression function: [(name) (qualified_name)] @reference)
(member_call_expression name: (name) @reference)
(scoped_call_expression name: (name) @reference)
(object_creation_expression [(name) (qualified_name)] @reference)
(base_clause (name) @reference)
