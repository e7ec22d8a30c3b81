(function_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @container
(object_declaration name: (_) @name) @container
(source_file (property_declaration (variable_declaration (identifier) @constant)))
(import (qualified_identifier) @import)
(call_expression . [(identifier) @reference (navigation_expression (identifier) @reference .)])
(delegation_specifier [(user_type (identifier) @reference) (constructor_invocation (user_type (identifier) @reference))])
