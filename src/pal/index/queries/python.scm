(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @container
(module (expression_statement (assignment left: (identifier) @constant)))
(class_definition body: (block (expression_statement (assignment left: (identifier) @constant))))
(import_statement name: [(dotted_name) @import (aliased_import name: (_) @import)])
(import_from_statement module_name: (_) @import name: [(dotted_name) @member (aliased_import name: (_) @member)])
(import_from_statement module_name: (_) @import (wildcard_import))
(call function: [(identifier) @reference (attribute attribute: (_) @reference)])
(decorator [(identifier) @reference (attribute attribute: (_) @reference)])
(class_definition superclasses: (_ [(identifier) @reference (attribute attribute: (_) @reference)]))
